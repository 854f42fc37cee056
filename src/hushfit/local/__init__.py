"""The local model: each person randomises their own report, so the server need not be trusted."""

from hushfit.exceptions import MessageError
from hushfit.local._client import Client
from hushfit.local._frequencies import Frequencies, FrequencyServer
from hushfit.local._server import Model, Server

__all__ = ["Client", "Frequencies", "FrequencyServer", "MessageError", "Model", "Server"]
