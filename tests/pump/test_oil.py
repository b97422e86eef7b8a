import numpy as np
import pytest

from jaxpump.data import read_dataset
from jaxpump.errors import InputError
from jaxpump.pump import Pump
from jaxpump.pump.operating_point import temperature_of
from jaxpump.pump.parameters import oil_of
from jaxpump.signals import Recording


def stating(conditions):
    return Recording.from_array(np.zeros(4), 1000, name="log", conditions=conditions)


def test_the_default_oil_has_the_data_sheet_viscosities_of_vg_46():
    oil = oil_of(Pump())
    kinematic = [oil.viscosity / oil.fluidity(celsius) for celsius in (40, 50, 100)]
    assert kinematic == pytest.approx([46, 0.026 / 860e-6, 6.8], rel=0.02)
    assert oil.fluidity(None) == 1


@pytest.mark.parametrize(
    ("conditions", "celsius"),
    [
        ({"temperature": "80"}, 80),
        ({"OilTemp": "-5.5"}, -5.5),
        ({"T_oil": "80 °C"}, 80),
        ({"oil temp [°F]": "176"}, 80),
        ({"fluid_temperature": "353.15 K"}, 80),
        ({"temperature": "20", "oil_temperature": "80"}, 80),
        ({"ambient temperature": "20", "t": "3"}, None),
        ({"temperature": "hot"}, None),
    ],
)
def test_the_temperature_is_read_as_people_write_it(conditions, celsius):
    assert temperature_of(stating(conditions)) == pytest.approx(celsius)


@pytest.mark.parametrize("title", ["temperature", "Oil_Temperature", "oil temp [°C]"])
def test_a_manifests_column_states_it(tmp_path, title):
    np.save(tmp_path / "a.npy", np.arange(100.0))
    (tmp_path / "manifest.csv").write_text(f"file,rate,{title}\na.npy,100,80\n", "utf-8")
    assert temperature_of(*read_dataset(tmp_path)) == 80


def test_an_impossible_temperature_is_refused():
    with pytest.raises(InputError, match=r"log: temperature=353 .* -20 to 120 °C.* 353 K"):
        temperature_of(stating({"temperature": "353"}))
