"""Tables, curves and errors for finished runs."""
