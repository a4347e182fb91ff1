"""Becoming root for the namespaces, without leaving root's files in a user's checkout."""
import os
import shutil
import subprocess
import sys

from .fabric import BUILD


def become_root():
    if os.geteuid():
        if not shutil.which("sudo"):
            sys.exit("Namespaces need root, and there is no sudo here.")
        print("Namespaces need root; using sudo.", flush=True)
        os.execvp("sudo", ["sudo", "env", f"BUILD={BUILD}", sys.executable, "-B", *sys.argv])
    os.umask(0o022)


def give_back(directory):
    if "SUDO_UID" in os.environ:
        subprocess.run(["chown", "-hR", "{SUDO_UID}:{SUDO_GID}".format_map(os.environ), directory])
