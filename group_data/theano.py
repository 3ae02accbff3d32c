"""Keras on Theano, for laptops with a GeForce GT 735M."""

stack = {
    "envs": {
        "keras": {
            "python": "3.6",
            "frameworks": {"theano": "1.0.0", "keras": "2.0.9"},
            "channels": ["conda-forge", "mila-udem"],
            "cuda": "9.0",
            "cudnn": "7.0.4",
        },
    },
    "variables": {"MKL_THREADING_LAYER": "GNU"},
    "files": {
        "~/.theanorc.txt": {"template": "theanorc.j2", "values": {"device": "cuda", "floatX": "float32"}},
        "~/.keras/keras.json": {"template": "keras.json.j2", "values": {"backend": "theano"}},
    },
}
