"""The options of the losses, the optimizers and the passes over a shard."""

from shards.options import Group, option


class LossOptions(Group):
    """What is learned from the candidates of one sentence."""

    loss: str = option("pairwise", "The loss.", table="pipeline.learning.losses:LOSSES", varies=True)
    sharpness: float = option(15.0, "Every loss but `pairwise` takes the model scores times this.", low=0, varies=True)
    cut: float = option(0.1, "The share of the top and the bottom; 0 takes all pairs.", "u", low=0, high=1, varies=True)
    adjust: bool = option(False, "Widen the top and the bottom over equal gold scores.", "A")
    margin: float = option(1.0, "Skip pairs that the model ranks right by more than this.", "m")
    threshold: float = option(0.0, "Skip pairs whose gold scores are closer than this.", low=0)
    all: bool = option(False, "Ignore `margin` and `threshold`.")
    max_pairs: int | None = option(None, "Use at most so many pairs of a sentence.", low=1)
    structured: bool = option(False, "Use one pair: hope against fear.", "S")
    pro_sampling: bool = option(False, "Sample the pairs as Hopkins and May (2011) do.")
    scale_bleu_diff: bool = option(False, "Weigh each pair by its gold difference.")


class StepOptions(Group):
    """How a direction changes the weights."""

    optimizer: str = option("sgd", "The rule for steps.", table="pipeline.learning.optimizers:OPTIMIZERS", varies=True)
    adadelta: bool = option(False, "Short for `optimizer=adadelta`.", "D")
    learning_rate: float = option(1e-5, "The step size; AdaDelta has none.", "l", low=0, varies=True)
    adadelta_decay: float = option(0.9, "AdaDelta's decay.", low=0, high=1)
    batch_size: int = option(1, "Step on the mean direction of so many sentences.", low=1, varies=True)
    batch: bool = option(False, "Take one step per iteration, on the mean over all pairs.", "B")
    clip_gradient: float | None = option(None, "The largest l2 norm of a direction.", low=1e-300)
    normalize: bool = option(False, "Step as if the features of lists had equal spread.", varies=True)
    l1_reg: float = option(0.0, "Move each changed weight this far towards zero.", "r", low=0)
    l1_cumulative: bool = option(False, "Let a weight's `l1_reg` add up while it does not change.")
    gamma: float = option(0.0, "Each step shrinks all weights by 2 · gamma · learning_rate.", low=0)
    rescale: bool = option(False, "Scale the weights to unit length after each step.")
    repeat: int = option(1, "Steps on each sentence's candidates.", low=1)
    average_steps: bool = option(
        False, "Write the mean of the weights after each step; overrides `average`.", varies=True
    )
    pull_to_start: bool = option(False, "Have `l1_reg` and `gamma` pull towards the starting weights.")
    learn_dense: bool = option(True, "Let steps change the dense starting weights too.", varies=True)
    disable_learning: bool = option(False, "Only decode and score.", "X")
    seed: int = option(1, "The source of all randomness.", low=0, high=2**32 - 1)


class PassOptions(Group):
    """The passes over one shard, and which weights come of them."""

    iterations: int = option(
        15, "Passes over the input; by default 1 per epoch under `parallelize`.", "T", low=1, varies=True
    )
    average: bool = option(True, "Write the mean of the weights after each iteration.", "a")
    select_weights: str | None = option(
        None, "Which iteration is written; overrides `average`.", choices=("last", "best", "avg")
    )
    keep: bool = option(False, "Write the weights after each iteration.", "K", free=True)
    print_weights: str | None = option(None, "Names to log; by default the dense ones.", free=True)
