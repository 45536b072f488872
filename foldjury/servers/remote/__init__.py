"""Servers on other machines. Each is off until the operator turns it on."""
