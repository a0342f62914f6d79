"""Recording an environment for offline learning."""

from typing import Any

from spinspace.errors import require_extra


def minari_collector(env: Any, **options: Any) -> Any:
    """Minari's `DataCollector` around `env`, set to keep panoramas exactly, and `info` with its true poses.

    Left to itself it would store panoramas as JPEG. `options` are the collector's own.
    """
    return require_extra("minari", "minari").DataCollector(
        env, **{"jpeg_encoding": False, "record_infos": True} | options
    )
