"""The real gcloud and gsutil, set up to reach a loopback Cloud Storage server and nothing else."""

import ssl
import subprocess
from urllib.parse import urlsplit

from tests.cloud.terraform import ROOT

TOOLS = ROOT / ".tools" / "gcloud"


class UploadTools:
    def __init__(self, server, home):
        """Turn the server, which has not started yet, to HTTPS with a certificate that only these tools trust."""
        assert (TOOLS / "installed").exists(), "Run scripts/install-gcloud.sh first."
        self.home = home
        certificate = _serve_tls(server, home)
        address = urlsplit(server.url)
        (home / "gcloud").mkdir()
        (home / "gcloud" / "gce").write_text("False")  # gcloud's note that this machine has no metadata server
        (home / "boto").write_text(
            f"[Credentials]\ngs_json_host = 127.0.0.1\ngs_json_port = {address.port}\n"
            f"gs_host = 127.0.0.1\ngs_port = {address.port}\n"
            "[Boto]\nnum_retries = 0\n[GSUtil]\nsoftware_update_check_period = 0\n"
        )
        # Nothing is inherited, so no login or proxy of this machine's applies.
        self._environment = {
            "PATH": f"{TOOLS / 'bin'}:/usr/bin:/bin",
            "HOME": str(home),
            "BOTO_CONFIG": str(home / "boto"),
            "CLOUDSDK_CONFIG": str(home / "gcloud"),
            "CLOUDSDK_PYTHON": str(TOOLS / "bin" / "python"),
            "CLOUDSDK_API_ENDPOINT_OVERRIDES_STORAGE": f"{server.url}/storage/v1/",
            "CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE": str(certificate),
            "CLOUDSDK_AUTH_DISABLE_CREDENTIALS": "True",
            "CLOUDSDK_CORE_CHECK_GCE_METADATA": "False",
            "CLOUDSDK_CORE_DISABLE_USAGE_REPORTING": "True",
            "CLOUDSDK_CORE_DISABLE_PROMPTS": "True",
            "CLOUDSDK_COMPONENT_MANAGER_DISABLE_UPDATE_CHECK": "True",
            "CLOUDSDK_SURVEY_DISABLE_PROMPTS": "True",
            "CLOUDSDK_METRICS_ENVIRONMENT": "test",  # or it asks the metadata server, for its User-Agent
            "NO_GCE_CHECK": "true",
            **dict.fromkeys(("GCE_METADATA_ROOT", "GCE_METADATA_HOST", "GCE_METADATA_IP"), address.netloc),
            **dict.fromkeys(("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"), "testing"),
            "CLOUDSDK_STORAGE_MAX_RETRIES": "0",
            "CLOUDSDK_STORAGE_USE_GCLOUD_CRC32C": "False",  # a component that it would otherwise offer to download
            "CLOUDSDK_STORAGE_PROCESS_COUNT": "1",
            "CLOUDSDK_STORAGE_THREAD_COUNT": "2",
            # A small file then goes the way of one of 150 MiB.
            "CLOUDSDK_STORAGE_PARALLEL_COMPOSITE_UPLOAD_THRESHOLD": "10KiB",
            "CLOUDSDK_STORAGE_PARALLEL_COMPOSITE_UPLOAD_COMPONENT_SIZE": "10KiB",
            "CLOUDSDK_STORAGE_RESUMABLE_THRESHOLD": "10KiB",
        }

    def run(self, line):
        return subprocess.run(
            ["/bin/sh", "-c", line], cwd=self.home, env=self._environment, capture_output=True, text=True, timeout=120
        )


def _serve_tls(server, home):
    certificate, key = home / "certificate.pem", home / "key.pem"
    request = ["req", "-x509", "-nodes", "-subj", "/CN=127.0.0.1", "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run(
        [TOOLS / "bin" / "openssl", *request, "-newkey", "rsa:2048", "-keyout", key, "-out", certificate],
        check=True,
        capture_output=True,
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    server.use_tls(context)
    return certificate
