"""Hosts and their groups. A list's name is its group, and group_data/<group>.py holds that group's stack.

As shipped, these are the hosts of `wingpu sandbox up`. One of your own machines looks like this:

    theano = [("@winrm/gpu01", {"winrm_hostname": "gpu01.example.org", "winrm_username": "admin"})]
"""

_SANDBOX = {
    "winrm_hostname": "127.0.0.1",
    "winrm_username": "admin",
    "winrm_password_file": ".sandbox/password",
    "stack": {
        "mirror": "http://127.0.0.1:15980",
        "catalog": [".sandbox/catalog.toml"],
        "verify": {"level": "import"},
    },
}
_SANDBOX_MXNET = {
    "package": ".sandbox/files/mxnet_0.9.4.zip",
    "archives": [
        ".sandbox/files/prebuildbase_win10_x64_vc14.7z",
        ".sandbox/files/20170301_mxnet_x64_vc14_gpu.7z",
    ],
}

theano = [("@winrm/gpu01", {**_SANDBOX, "winrm_port": 15901})]
chainer = [("@winrm/gpu02", {**_SANDBOX, "winrm_port": 15902})]
tensorflow1 = [("@winrm/gpu03", {**_SANDBOX, "winrm_port": 15903})]
mxnet_r = [
    (
        "@winrm/gpu04",
        {**_SANDBOX, "winrm_port": 15904, "stack": {**_SANDBOX["stack"], "r": {"mxnet": _SANDBOX_MXNET}}},
    )
]
pytorch = [
    ("@winrm/gpu05", {**_SANDBOX, "winrm_port": 15905}),
    (
        "@winrm/gpu06",
        {**_SANDBOX, "winrm_port": 16906, "winrm_ssl": True, "winrm_ca_bundle": ".sandbox/ca.pem"},
    ),
]
