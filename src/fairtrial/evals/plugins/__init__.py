"""Plugins, installed where each agent looks for them, as allagents does it."""
