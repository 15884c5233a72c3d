"""WorldScript: models as text. It is read through the public Python names, and has no meaning of its own."""
