"""Certificates for servers that speak TLS on loopback."""

import subprocess

from testbed.deployments import program


def self_signed(folder, names):
    certificate, key = folder / "certificate.pem", folder / "key.pem"
    request = [program("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=Test"]
    request += ["-addext", f"subjectAltName={names}", "-out", certificate, "-keyout", key]
    subprocess.run(request, check=True, capture_output=True)
    return certificate, key
