"""What is predicted. Each kind of target knows how its labels are checked, learned and judged."""

from ehrkit.core.targets.base import BaseTarget as BaseTarget
from ehrkit.core.targets.classes import MISSING as MISSING
from ehrkit.core.targets.classes import Target as Target
from ehrkit.core.targets.collection import AnyTarget as AnyTarget
from ehrkit.core.targets.collection import TargetKind as TargetKind
from ehrkit.core.targets.collection import Targets as Targets
from ehrkit.core.targets.regression import RegressionTarget as RegressionTarget
from ehrkit.core.targets.survival import SurvivalTarget as SurvivalTarget
