import subprocess

import pytest


@pytest.fixture
def start(tmp_path, request):
    """Start a command that does not outlive the test."""

    def started(*command, before=None, **options):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        words = list(map(str, command))
        process = subprocess.Popen(words, cwd=tmp_path, preexec_fn=before, **pipes, **options)
        request.addfinalizer(process.kill)
        return process

    return started
