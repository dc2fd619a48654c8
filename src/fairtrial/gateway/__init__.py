"""The only way out of a sandbox: model calls, prices and the proxy."""

from fairtrial.gateway.gateway import Gateway
from fairtrial.gateway.ticket import Ticket

__all__ = ["Gateway", "Ticket"]
