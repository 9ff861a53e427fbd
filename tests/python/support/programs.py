"""Building small C programs, and running programs."""

import os
import resource
import subprocess


def compile_c(source, target, *options):
    subprocess.run(["cc", "-x", "c", "-", "-x", "none", *options, "-o", target], input=source, text=True, check=True)
    return target


def output_of(*command, **environment):
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, check=True).stdout


def disk_full_at(size):
    """A `preexec_fn`, after which a write fails if it takes a file past so many bytes."""
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
