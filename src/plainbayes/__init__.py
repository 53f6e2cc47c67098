"""Naive Bayes on raw tables and text: exact, explained and fast."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from plainbayes.version import __version__ as __version__

if TYPE_CHECKING:
    from plainbayes.errors import CellError as CellError
    from plainbayes.errors import DataError as DataError
    from plainbayes.errors import DataWarning as DataWarning
    from plainbayes.errors import ExportError as ExportError
    from plainbayes.errors import ForgetError as ForgetError
    from plainbayes.errors import MergeError as MergeError
    from plainbayes.errors import ModelFileError as ModelFileError
    from plainbayes.errors import PlainBayesError as PlainBayesError
    from plainbayes.errors import SettingError as SettingError
    from plainbayes.estimators import NaiveBayes as NaiveBayes
    from plainbayes.estimators import TunedNaiveBayes as TunedNaiveBayes
    from plainbayes.estimators import merge as merge
    from plainbayes.explaining.calculation import Explanation as Explanation
    from plainbayes.families.categorical import Categorical as Categorical
    from plainbayes.families.joint_gaussian import JointGaussian as JointGaussian
    from plainbayes.families.joint_gaussian import PooledGaussian as PooledGaussian
    from plainbayes.families.kernel import Kernel as Kernel
    from plainbayes.families.text import Tags as Tags
    from plainbayes.families.text import Text as Text
    from plainbayes.files.messages import read_mail as read_mail
    from plainbayes.loading import load as load
    from plainbayes.loading import updating as updating
    from plainbayes.sources.scan import scan as scan
    from plainbayes.spelling import Speller as Speller

# Names load on first use, so that `import plainbayes` pays for no large library.
_HOMES = {
    "TunedNaiveBayes": "estimators",
    "NaiveBayes": "estimators",
    "load": "loading",
    "updating": "loading",
    "merge": "estimators",
    "scan": "sources.scan",
    "read_mail": "files.messages",
    "Categorical": "families.categorical",
    "JointGaussian": "families.joint_gaussian",
    "PooledGaussian": "families.joint_gaussian",
    "Kernel": "families.kernel",
    "Text": "families.text",
    "Tags": "families.text",
    "Explanation": "explaining.calculation",
    "CellError": "errors",
    "DataError": "errors",
    "DataWarning": "errors",
    "ExportError": "errors",
    "ForgetError": "errors",
    "MergeError": "errors",
    "ModelFileError": "errors",
    "SettingError": "errors",
    "PlainBayesError": "errors",
    "Speller": "spelling",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'plainbayes' has no attribute {name!r}")
    return getattr(import_module(f"plainbayes.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
