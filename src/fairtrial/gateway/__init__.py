"""The only way out of a sandbox: model calls, prices and the proxy."""

from fairtrial.gateway.ticket import Gateway, Ticket

__all__ = ["Gateway", "Ticket"]
