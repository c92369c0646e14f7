"""The defaults and choices of the workflows' keywords. Importing them loads no heavy library."""

from typing import Final, Literal

from trajleak.core.defences.registry import DEFAULT_CLIP_NORM, DEFAULT_RISK_LIMIT
from trajleak.core.trips.options import DEFAULT_STUDY_SAMPLE_SIZE

DatasetName = Literal["porto"]
KernelName = Literal["matern", "rbf"]
KindName = Literal["trips", "embeddings", "roads"]
MatcherName = Literal["hmm", "leuven"]
MovementName = Literal["waypoint", "trips"]
StrategyName = Literal["stretch", "paper", "uniform", "random", "causal"]

SEED: Final = 0
MAX_TRAINING_SEED: Final = 2**31
DEVICE: Final = "auto"
PRESET: Final = "quick"
CLIP_NORM: Final = DEFAULT_CLIP_NORM
RISK_LIMIT: Final = DEFAULT_RISK_LIMIT
AUDIT_SAMPLE_SIZE: Final = 50_000
MATCHER: Final = "hmm"

STUDY_SAMPLE_SIZE: Final = DEFAULT_STUDY_SAMPLE_SIZE
MIN_SIMULATED_TRIPS: Final = 200
MODELS: Final = "transformer,t2vec,neutraj,start"
DIMS: Final = "128"
METHODS: Final = "ara1,ara2,route-search,few-shot"
PORTO_DIRECTORY: Final = "porto-study"
PAPER_DIMS: Final = "128,64,256"
PAPER_PRESET: Final = "standard"

# `Policy` and routing's `Settings` have the same defaults, but their modules import NumPy.
RELEASE_MAX_RATE: Final = 0.5
RELEASE_STRATEGY: Final = "stretch"
ENDPOINT_MARGIN_M: Final = 200.0
KERNEL: Final = "matern"
NODE_COUNT: Final = 100
DURATION_S: Final = 30
FLOW_COUNT: Final = 30
MAX_SPEED_MPS: Final = 20.0
ROUTING_MAX_RATE: Final = 1.0
SKIP_PROBABILITY: Final = 0.0
PROTOCOLS: Final = "morpte,sogr-hr,sogr-last,gpsr,aodv"
