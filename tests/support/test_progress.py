from types import SimpleNamespace

import pytest

from qelm_qiskit.support import progress


@pytest.mark.parametrize(
    ("first", "others", "said"),
    [(10, 0.1, ""), (3, 3, "Running will take about 15 minutes. Ctrl-C stops it.\n")],
)
def test_a_forecast_follows_the_pace_and_not_the_setting_up(
    first, others, said, monkeypatch, capsys
):
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
    monkeypatch.setattr(progress, "time", clock)
    with progress.progress_bar(302, "Running", "state", 0) as bar:
        for seconds in [first, *[others] * 301]:
            clock.now += seconds
            bar.update()
    assert capsys.readouterr().err == said
