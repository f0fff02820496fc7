"""Every built-in descriptor, as `name: "module:class"`, imported when first used."""

DESCRIPTORS = {
    # Texture
    # Colour
    # Shape
    # Learned
}

SETS = {
    "default": ("hsv", "ltridp"),
    "best": ("hsv", "ltridp"),
}
"""Names that stand for several descriptors, fused with equal weights."""
