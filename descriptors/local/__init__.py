"""Local features: keypoints, their signatures, and the visual words made of them."""
