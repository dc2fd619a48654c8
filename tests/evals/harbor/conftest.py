from tests.support.containers import podman, podman_storage

__all__ = ["podman", "podman_storage"]
