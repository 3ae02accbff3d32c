"""TensorFlow 1.1, used from Jupyter."""

stack = {
    "envs": {
        "tensorflow": {
            "python": "3.5",
            "frameworks": {"tensorflow": "1.1.0"},
            "packages": ["jupyter"],
            "cuda": "8.0",
            "cudnn": "5.1",
        },
    },
}
