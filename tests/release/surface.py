"""Describe the public names, signatures and flags, and list what a newer description breaks."""

import argparse
import contextlib
import importlib
import inspect
import io
import runpy
import sys
from unittest import mock

import hushfit

MODULES = (
    "accounting audit constraints evaluation local losses online penalties solvers "
    "solvers.nonprivate theory workspace"
)
FOREIGN_BASES = ("builtins", "sklearn.base")
POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")


def command_line(*words):
    """The exit status and output of `python -m hushfit`, run in this process."""
    with (
        mock.patch.object(sys, "argv", ["hushfit", *map(str, words)]),
        contextlib.redirect_stdout(io.StringIO()) as output,
    ):
        try:
            runpy.run_module("hushfit", run_name="__main__")
        except SystemExit as stop:
            return stop.code, output.getvalue()
    return 0, output.getvalue()


def parameters(function):
    """Each as "name kind" or "name kind default"."""
    return [
        f"{p.name} {p.kind.name}" + ("" if p.default is p.empty else f" {p.default!r}")
        for p in inspect.signature(function).parameters.values()
    ]


def _is_ours(thing):
    return (getattr(thing, "__module__", None) or "").startswith("hushfit")


def members(thing):
    """The public attributes of a class or an object, with the signatures of our own methods."""
    found = {}
    for name in dir(thing):
        if not name.startswith("_") and not hasattr(BaseException, name):
            member = inspect.getattr_static(thing, name)
            member = getattr(member, "__func__", member)
            is_method = inspect.isfunction(member) and _is_ours(member)
            found[name] = {"parameters": parameters(member)} if is_method else {}
    return found


def names():
    modules = [hushfit, *(importlib.import_module(f"hushfit.{m}") for m in MODULES.split())]
    public = {f"{m.__name__}.{name}": getattr(m, name) for m in modules for name in m.__all__}
    classes = {name: thing for name, thing in public.items() if inspect.isclass(thing)}
    found = {name: {} for name in public}
    for name, thing in public.items():
        if name in classes:
            bases = [n for n, c in classes.items() if c is not thing and issubclass(thing, c)]
            bases += [c.__name__ for c in thing.__mro__ if c.__module__ in FOREIGN_BASES]
            found[name] = {"bases": bases, "members": members(thing)}
            if not issubclass(thing, BaseException):
                found[name]["parameters"] = parameters(thing)
        elif inspect.isfunction(thing):
            found[name] = {"parameters": parameters(thing)}
    found["hushfit"] = {"members": {m: {} for m in dir(hushfit) if f"hushfit.{m}" not in public}}
    return found


def _parser(*words):
    with mock.patch.object(
        argparse.ArgumentParser, "parse_args", autospec=True, side_effect=SystemExit
    ) as parse:
        command_line(*words)
    return parse.call_args.args[0]


def _subcommands(parser):
    return next((a.choices for a in parser._actions if a.nargs == argparse.PARSER), {})


def _command(parser):
    flags, order = {}, []
    for action in parser._actions:
        if action.nargs == argparse.PARSER:
            continue
        flag = {
            "default": repr(action.default),
            "nargs": action.nargs,
            "repeats": isinstance(action, argparse._AppendAction),
            "required": action.required,
            "choices": action.choices and list(action.choices),
        }
        flags |= dict.fromkeys(action.option_strings or [f"positional {len(order)}"], flag)
        order += [] if action.option_strings else [action.dest]
    return {"flags": flags, "members": {n: _command(p) for n, p in _subcommands(parser).items()}}


def commands():
    """A command's flags exist only once it is chosen, so each is asked for in turn."""
    top = _parser()
    found = {f"hushfit {n}": _command(_subcommands(_parser(n))[n]) for n in _subcommands(top)}
    return {"hushfit": {"flags": _command(top)["flags"]}, **found}


def _broken_parameters(old, new):
    old, new = ({p.split()[0]: p.split(" ", 2)[1:] for p in listed} for listed in (old, new))
    before, after = ([n for n, p in side.items() if p[0] in POSITIONAL] for side in (old, new))
    if after[: len(before)] != before:
        yield f"the positional arguments {before} became {after}"
    for name, (kind, *default) in old.items():
        if name not in new:
            yield f"{name} is gone"
        elif new[name][0] not in (kind, "POSITIONAL_OR_KEYWORD"):
            yield f"{name} became {new[name][0]}"
        elif default and new[name][1:] != default:
            yield f"the default of {name} was {default} and is {new[name][1:]}"
    for name, (kind, *default) in new.items():
        if name not in old and not default and not kind.startswith("VAR"):
            yield f"{name} is new and required"


def _broken_flags(old, new):
    for name, now in new.items():
        if now["required"] and not old.get(name, {}).get("required"):
            yield f"{name} is newly required"
    for name, was in old.items():
        if (now := new.get(name)) is None:
            yield f"{name} is gone"
            continue
        for key in ("default", "nargs", "repeats"):
            if now[key] != was[key]:
                yield f"{name} had {key} {was[key]} and has {now[key]}"
        if now["choices"] and not (was["choices"] and {*was["choices"]} <= {*now["choices"]}):
            yield f"{name} has lost choices"


def breaks(old, new):
    """What a program written against `old` could trip over. Additions are no break."""
    for name, was in old.items():
        if (now := new.get(name)) is None:
            yield f"{name} is gone"
            continue
        faults = [
            *(f"is no longer a {b}" for b in was.get("bases", ()) if b not in now.get("bases", ())),
            *breaks(was.get("members", {}), now.get("members", {})),
            *_broken_flags(was.get("flags", {}), now.get("flags", {})),
        ]
        if "parameters" in was:
            faults += _broken_parameters(was["parameters"], now.get("parameters", []))
        yield from (f"{name}: {fault}" for fault in faults)
