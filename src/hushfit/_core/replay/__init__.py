"""The audit hook: it sees values before their noise. Only `hushfit.audit` may import it."""
