"""Try recommenders on simulated users before trying them on real ones."""

import lazy_loader

# Names are imported on first use, so that the command line starts at once. __init__.pyi lists them.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
