"""The classes that a saved result may hold. A file can name these tags and nothing else."""

# Tag -> "module:class". Tags are part of the file format, so they stay when a class moves.
# A field added to one of these classes needs a default, which older files then take.
CLASSES = {
    "bracket": "lbopt.base.bracket:Bracket",
    "lower-bound": "lbopt.regret.result:LowerBound",
    "comparison": "lbopt.regret.comparison:Comparison",
    "verification": "lbopt.proofs.verdict:Verification",
    "bound-options": "lbopt.proofs.regret.question:BoundOptions",
    "excursion-certificate": "lbopt.proofs.regret.question:ExcursionCertificate",
    "witness-certificate": "lbopt.proofs.regret.question:WitnessCertificate",
    "leak-certificate": "lbopt.proofs.regret.question:LeakCertificate",
    "simulation": "lbopt.learners.result:Simulation",
    "ucbvi-upper-bound": "lbopt.learners.upper_bound:UpperBound",
    "diagnosis": "lbopt.learners.diagnosis:Diagnosis",
    "max-entropy": "lbopt.entropy.max_entropy_result:MaxEntropyResult",
    "single-trial": "lbopt.entropy.single_trial_result:SingleTrialResult",
    "evaluation": "lbopt.entropy.evaluation:Evaluation",
    "regret-to-go": "lbopt.entropy.regret_result:RegretToGo",
    "dual-certificate": "lbopt.proofs.entropy.check:DualCertificate",
    "single-trial-certificate": "lbopt.proofs.entropy.check_single_trial:SingleTrialCertificate",
    "return-constraint": "lbopt.proofs.entropy.constraints:ReturnConstraint",
    "state-constraint": "lbopt.proofs.entropy.constraints:StateConstraint",
    "linear-constraint": "lbopt.proofs.entropy.constraints:LinearConstraint",
    "stationary-policy": "lbopt.proofs.entropy.policies:StationaryPolicy",
    "time-dependent-policy": "lbopt.proofs.entropy.policies:TimeDependentPolicy",
    "two-mode-policy": "lbopt.proofs.entropy.policies:TwoModePolicy",
    "window-policy": "lbopt.proofs.entropy.policies:WindowPolicy",
    "history-policy": "lbopt.proofs.entropy.history:HistoryPolicy",
    "count-packing": "lbopt.proofs.entropy.counts:Packing",
    "trace-policy": "lbopt.entropy.traces:TracePolicy",
    "tree-search-policy": "lbopt.entropy.tree_search:TreeSearchPolicy",
}
