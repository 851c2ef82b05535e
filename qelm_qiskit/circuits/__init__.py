"""Reservoirs, state preparation and the injection circuit."""
