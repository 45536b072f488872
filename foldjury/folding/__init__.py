"""New models from the hits and the predicted distances together."""
