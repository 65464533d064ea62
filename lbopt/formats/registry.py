"""The classes that a saved result may hold. A file can name these tags and nothing else."""

# Tag -> "module:class". Tags are part of the file format, so they stay when a class moves.
CLASSES = {
    "bracket": "lbopt.base.bracket:Bracket",
}
