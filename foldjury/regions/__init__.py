"""The parts of a query: what is unlikely to fold, and the domains of the rest."""
