"""The learners by name."""

from ir_lab.core.arguments import require_kind
from ir_lab.core.spec import build_spec
from ir_lab.ltr.deep import DeepPropDCG
from ir_lab.ltr.learner import Learner
from ir_lab.ltr.svm import SvmPropDCG, SvmPropRank
from ir_lab.ltr.trees import LambdaMART

LEARNERS: list[type[Learner]] = [SvmPropDCG, SvmPropRank, DeepPropDCG, LambdaMART]


def learner(choice: str | Learner) -> Learner:
    """
    >>> learner("svm-proprank(c=0.1)")
    svm-proprank(c=0.1)
    """
    require_kind(str, Learner, learner=choice)
    return choice if isinstance(choice, Learner) else build_spec(choice, LEARNERS, kind="learner")
