"""The member types, their hyperparameter grids, and the candidate fusions."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product
from typing import Literal

from avowal.tasks.sincerity.spec import Aggregation, AudioWords, Classifier, DescriptorSet, FisherVector, Functionals

AggregationKind = Literal["funcs", "boaw", "fv"]
Parameters = dict[str, float]


@dataclass(frozen=True)
class MemberType:
    """A member without its hyperparameters."""

    aggregation: AggregationKind
    descriptors: DescriptorSet
    classifier: Classifier
    # Whether it also trains on augmented clips. For functionals only.
    augmented: bool = False

    @property
    def name(self) -> str:
        return f"{self.aggregation}-{self.descriptors}-{self.classifier}"


@dataclass(frozen=True)
class Grid:
    complexity_exponents: range
    tree_counts: tuple[int, ...]
    max_depths: tuple[int, ...]
    min_split_sizes: tuple[int, ...]
    min_leaf_sizes: tuple[int, ...]
    codebook_sizes: tuple[int, ...]
    assignment_counts: tuple[int, ...]
    normalisations: tuple[Literal["log", "frequency"], ...]
    component_counts: tuple[int, ...]

    def list_aggregations(self, kind: AggregationKind) -> list[Aggregation]:
        if kind == "boaw":
            combinations = product(self.codebook_sizes, self.assignment_counts, self.normalisations)
            return [
                AudioWords(words=size, assignments=assignment_count, normalisation=normalisation)
                for size, assignment_count, normalisation in combinations
            ]
        return [FisherVector(gaussians=count) for count in self.component_counts] if kind == "fv" else [Functionals()]

    def list_parameters(self, classifier: Classifier) -> list[Parameters]:
        if classifier != "rf":
            return [{"C": 10.0**exponent} for exponent in self.complexity_exponents]
        names = ("max_depth", "min_samples_split", "min_samples_leaf", "n_estimators")
        return [
            dict(zip(names, values, strict=True))
            for values in product(self.max_depths, self.min_split_sizes, self.min_leaf_sizes, self.tree_counts)
        ]


GRIDS = {
    "fast": Grid(range(-5, 1), (50, 100), (5, 15), (2,), (2, 10), (64, 256), (1, 10), ("log",), (4, 16)),
    # The paper specifies the first five ranges, and names the other hyperparameters without their values.
    "paper": Grid(
        range(-7, 8),
        (25, 50, 100, 200, 400),
        (2, 5, 10, 15, 20),
        (2, 5, 10, 15, 20),
        (2, 5, 10, 15, 20),
        (64, 256, 1024),
        (1, 10),
        ("log", "frequency"),
        (4, 16, 64),
    ),
}


def needs_opensmile(member_types: Iterable[MemberType]) -> bool:
    return any(not member_type.descriptors.startswith("whisper") for member_type in member_types)


def _list_aggregation_members(descriptors: DescriptorSet) -> list[MemberType]:
    return [
        MemberType("funcs", descriptors, "lr"),
        MemberType("boaw", descriptors, "svm"),
        MemberType("fv", descriptors, "svm"),
    ]


_LAYERS: tuple[DescriptorSet, ...] = ("whisper1", "whisper2", "whisper3", "whisper4")

# In ascending order of inference cost, which breaks ties.
FUSIONS = {
    "whisper2": [MemberType("funcs", "whisper2", "lr")],
    "whisper2-augmented": [MemberType("funcs", "whisper2", "lr", augmented=True)],
    "whisper2-aggregations": _list_aggregation_members("whisper2"),
    "whisper-layers": [MemberType("funcs", layer, "lr") for layer in _LAYERS],
    "whisper-layers-augmented": [MemberType("funcs", layer, "lr", augmented=True) for layer in _LAYERS],
    "whisper-aggregations": [member_type for layer in _LAYERS[:3] for member_type in _list_aggregation_members(layer)],
    "whisper-opensmile": [
        *_list_aggregation_members("whisper2"),
        MemberType("funcs", "is10", "lr"),
        MemberType("funcs", "is10", "rf"),
        MemberType("funcs", "egemaps", "rf"),
    ],
    # The five members of the paper's Table VI.
    "paper": [
        MemberType("boaw", "compare", "rf"),
        MemberType("funcs", "is10", "rf"),
        MemberType("fv", "compare", "rf"),
        MemberType("funcs", "egemaps", "rf"),
        MemberType("boaw", "is10", "svm"),
    ],
}
