"""Every paper, as `name: "module:object"`, imported when first used."""

PAPERS = {
    "lbp-variants": "lookalike.evaluation.papers.lbp_variants:PAPER",
    "distance-measures": "lookalike.evaluation.papers.distance_measures:PAPER",
    "moment-lbp": "lookalike.evaluation.papers.moment_lbp:PAPER",
    "quadtree-bayes": "lookalike.evaluation.papers.quadtree_bayes:PAPER",
    "surf-svm": "lookalike.evaluation.papers.surf_svm:PAPER",
}
