"""A real MIT Kerberos KDC on loopback, with all of its files in one folder."""

import os
import socket
import subprocess
import time

from tests.support.ports import free_port

REALM = "LAB.TEST"
PASSWORD = "kerberos-sesame"
SETTINGS = """
[libdefaults]
default_realm = {realm}
dns_lookup_kdc = false
dns_lookup_realm = false
dns_canonicalize_hostname = false
qualify_shortname = ""
rdns = false
udp_preference_limit = 1
# The default of 5 minutes is also how long an expired ticket is still taken.
clockskew = 2
[realms]
{realm} = {{
    kdc = 127.0.0.1:{port}
    kdc_listen = 127.0.0.1:{port}
    kdc_tcp_listen = 127.0.0.1:{port}
    database_name = {folder}/principal
    key_stash_file = {folder}/stash
}}
[logging]
kdc = FILE:{folder}/kdc.log
"""


class Kdc:
    def __init__(self, folder):
        self.folder, port = folder, free_port()
        (folder / "krb5.conf").write_text(SETTINGS.format(realm=REALM, port=port, folder=folder))
        self.variables = {
            "KRB5_CONFIG": str(folder / "krb5.conf"),
            "KRB5_KDC_PROFILE": str(folder / "krb5.conf"),
            "KRB5CCNAME": f"FILE:{folder}/tickets",
            "KRB5RCACHEDIR": str(folder),
            "PATH": f"{os.environ['PATH']}:/usr/sbin",
        }
        self.run("kdb5_util", "create", "-s", "-P", PASSWORD)
        self.run("kadmin.local", "addprinc", "-pw", PASSWORD, "admin")
        self._process = subprocess.Popen(["krb5kdc", "-n"], env=os.environ | self.variables, stderr=subprocess.DEVNULL)
        for _ in range(300):
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    return
            time.sleep(0.1)
        raise AssertionError("the KDC did not start")

    def run(self, *command, stdin=""):
        ran = subprocess.run(command, env=os.environ | self.variables, input=stdin, capture_output=True, text=True)
        assert ran.returncode == 0, ran.stdout + ran.stderr

    def keytab(self, service):
        """Register a service, and return the file of its key."""
        path = self.folder / f"{service.replace('/', '-')}.keytab"
        self.run("kadmin.local", "addprinc", "-randkey", service)
        self.run("kadmin.local", "ktadd", "-k", path, service)
        return path

    def kinit(self, lifetime="1h"):
        self.run("kinit", "-l", lifetime, "admin", stdin=f"{PASSWORD}\n")

    def stop(self):
        self._process.terminate()
        self._process.wait()
