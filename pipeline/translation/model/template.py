"""What a new model starts with: the text of its cdec.ini, and its weights."""

# The fields are the names of the model's files: index, lm, classes, source_classes, class_lm and weights.
INI = """\
formalism=scfg
corpus_index={index}
split_unknown_words=true
extra_rule_features=true
min_rule_share=0.02
keep_names_and_numbers=true
weights={weights}
add_pass_through_rules=true
pass_through_common_words=false
scfg_max_span_limit=15
intersection_strategy=cube_pruning
cubepruning_pop_limit=30
feature_function=KLanguageModel {lm}
feature_function=KLanguageModel -n ClassModel -m {classes} {class_lm}
feature_function=WordPenalty
feature_function=LexicalFeatures 1 0 0
feature_function=ContextFeatures -s {source_classes} -t {classes} LSBcc LSAcc LTBc LTAc OIc OOc
"""

# Round figures with the usual signs, whatever the languages. AdaDelta's steps have a fixed size, so the scale of
# these weights acts as its learning rate.
START_WEIGHTS = {
    "ClassModel": 0.05,
    "ClassModel_Emit": 0.03,
    "CountEF": 0.01,
    "EgivenFCoherent": -0.15,
    "Glue": -0.02,
    "IsDoubletonFE": -0.1,
    "IsRareFE": -0.05,
    "IsSingletonF": -0.1,
    "IsSingletonFE": -0.2,
    "LanguageModel": 0.1,
    "LanguageModel_OOV": -0.3,
    "LargeNumberChanged": -0.7,
    "MaxLexEgivenF": -0.1,
    "MaxLexFgivenE": -0.08,
    "PassThrough": -0.35,
    "SampleCountF": -0.04,
    "SmallNumberChanged": -0.4,
    "UnlinkedE": -0.08,
    "UnlinkedF": -0.05,
    "Unsplit": -0.1,
    "WordPenalty": -0.4,
}

# Glue that may invert pays only between languages whose order differs much, as told by `crossing_share`.
LEAST_CROSSING_TO_INVERT = 0.2
INVERTING_INI = "inverting_glue=true\n"
INVERTING_WEIGHTS = {"InvertedGlue": -0.2, "StraightGlue": -0.05}
