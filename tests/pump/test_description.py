import pytest

from jaxpump.errors import InputError
from jaxpump.pump import STATES, Pump, PumpDescription, load_pump, save_pump


def test_a_description_survives_a_round_trip(tmp_path):
    states = {'öl "ok"': STATES["N"], "a.b": STATES["CS"]._replace(depth=1e-4, piston=6)}
    description = PumpDescription(Pump(pistons=7, line_length=2.25), states)
    save_pump(description, tmp_path / "pump.toml", note="two\nlines")
    assert load_pump(tmp_path / "pump.toml") == description


def test_what_a_file_leaves_out_keeps_its_default(tmp_path):
    (tmp_path / "pump.toml").write_text('[pump]\nline_length = 2\n[states.worn]\nkind = "rs"')
    expected = PumpDescription(Pump(line_length=2.0), {"worn": STATES["RS"]})
    assert load_pump(tmp_path / "pump.toml") == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[pump", "is not TOML"),
        ("pistons = 9", "'pistons' is unknown in the top level"),
        ("[pump]\nviscocity = 0.02", "Expected one of: viscosity"),
        ("[pump]\ndisplacement = 71", r"displacement = 71 .* m\^3/rev"),
        ("[pump]\nplate_film = -1e-5", "plate_film = -1e-05"),
        ("[pump]\ndensity = nan", "density = nan"),
        ('[pump]\nline_length = "2 m"', "plain number in SI units"),
        ("[pump]\npistons = 8.5", "whole number"),
        ("[states.worn]\ndepth = 1e-4", "needs a kind"),
        ("[states.N]\ndepth = 1e-4", "has no scratch"),
        ("[states.RS]\ndepth = 0.4", 'states."RS".*depth = 0.4'),
    ],
)
def test_a_bad_file_names_itself_and_the_fault(tmp_path, text, message):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(InputError, match=f"mine.toml.*{message}"):
        load_pump(tmp_path / "mine.toml")
