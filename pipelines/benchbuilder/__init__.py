"""Turn chat logs into a hard, versioned benchmark, and score models on it.

What is listed here is the public Python surface. Every other module may change between releases.
"""

from benchbuilder.api import (
    check_annotator,
    compare,
    curate,
    evaluate,
    export,
    forget,
    gate,
    hardness,
    import_,
    leaderboard,
    quality,
    report,
    tidy,
    versions,
)
from benchbuilder.errors import (
    BenchBuilderError,
    BudgetError,
    ConfigError,
    EndpointError,
    GateError,
    InputError,
)

__all__ = [
    "BenchBuilderError",
    "BudgetError",
    "ConfigError",
    "EndpointError",
    "GateError",
    "InputError",
    "check_annotator",
    "compare",
    "curate",
    "evaluate",
    "export",
    "forget",
    "gate",
    "hardness",
    "import_",
    "leaderboard",
    "quality",
    "report",
    "tidy",
    "versions",
]
