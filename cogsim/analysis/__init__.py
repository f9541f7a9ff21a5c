"""Statistics, plots and reports, from stored results alone.

Names load on first use, so a statistical test never imports matplotlib. __init__.pyi lists them.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
