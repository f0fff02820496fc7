"""Every built-in descriptor, as `name: "module:class"`, imported when first used."""

KEYPOINTS = "keypoints"
MEANING = "meaning"

DESCRIPTORS = {
    "covariance": "lookalike.descriptors.texture.covariance:Covariance",
    "lbp": "lookalike.descriptors.texture.lbp:LBP",
    "ltridp": "lookalike.descriptors.texture.ltridp:LTriDP",
    "lnip": "lookalike.descriptors.texture.lnip:LNIP",
    "lbp-uniform": "lookalike.descriptors.texture.lbp_uniform:UniformLBP",
    "lbp-ri": "lookalike.descriptors.texture.lbp_ri:RotationInvariantLBP",
    "lbp-hf": "lookalike.descriptors.texture.lbp_hf:LBPHF",
    "lecop": "lookalike.descriptors.texture.lecop:LECoP",
    "glcm": "lookalike.descriptors.texture.glcm:GLCM",
    "wavelet": "lookalike.descriptors.texture.wavelet:Wavelet",
    "gabor": "lookalike.descriptors.texture.gabor:Gabor",
    "tamura": "lookalike.descriptors.texture.tamura:Tamura",
    "laws": "lookalike.descriptors.texture.laws:Laws",
    "hsv": "lookalike.descriptors.color.hsv:HSV",
    "rgb": "lookalike.descriptors.color.rgb:RGB",
    "color-moments": "lookalike.descriptors.color.color_moments:ColorMoments",
    "color-layout": "lookalike.descriptors.color.color_layout:ColorLayout",
    "ccv": "lookalike.descriptors.color.ccv:CCV",
    "correlogram": "lookalike.descriptors.color.correlogram:Correlogram",
    "chromaticity": "lookalike.descriptors.color.chromaticity:Chromaticity",
    "thumbnail": "lookalike.descriptors.shape.thumbnail:Thumbnail",
    "hog": "lookalike.descriptors.shape.hog:HOG",
    "hog-lbp": "lookalike.descriptors.shape.hog_lbp:HOGLBP",
    "hu": "lookalike.descriptors.shape.hu:Hu",
    "fourier": "lookalike.descriptors.shape.fourier:Fourier",
    "moments": "lookalike.descriptors.shape.moments:Moments",
    "moment-lbp": "lookalike.descriptors.shape.moment_lbp:MomentLBP",
    "qcvq": "lookalike.descriptors.learned.qcvq:QCVQ",
    "surf-bow": "lookalike.descriptors.learned.surf_bow:SurfWords",
    "sift-bow": "lookalike.descriptors.learned.sift_bow:SiftWords",
    "fisher": "lookalike.descriptors.learned.fisher:Fisher",
    KEYPOINTS: "lookalike.descriptors.local.keypoints:Keypoints",
    MEANING: "lookalike.descriptors.neural.meaning:Meaning",
    "dinov2": "lookalike.descriptors.neural.dinov2:DINOv2",
    "huggingface": "lookalike.descriptors.neural.huggingface:HuggingFaceModel",
    "onnx": "lookalike.descriptors.neural.onnx_model:OnnxModel",
    "column": "lookalike.descriptors.learned.column:Column",
}

SETS = {
    "default": {"covariance": 3, "hsv": 1, "thumbnail": 0, KEYPOINTS: 0},
    "best": {"covariance": 3, "fisher": 2, "hsv": 1, "thumbnail": 0, KEYPOINTS: 0},
    "smart": {"covariance": 3, "hsv": 1, "thumbnail": 0, KEYPOINTS: 0, MEANING: 36},
}
"""Names that stand for several descriptors, with their weights when fused. A thumbnail is there
for finding duplicates, and would only blur a search. Keypoints are there for matching."""
