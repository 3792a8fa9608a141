"""Synthetic files with the names, columns and types of those in docs/benchmarks.md. No value comes from real data."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

_ROWS = 600


def write_stand_ins(folder: Path) -> None:
    rng = np.random.default_rng(0)
    np.savez(folder / "mnist.npz", **_images(rng, 9000, (28, 28)), is_test=np.arange(9000) >= 5000)
    np.savez(folder / "cifar10.npz", **_images(rng, 1500, (32, 32, 3)), class_names=list("abcdefghij"))
    np.savez(folder / "higgs.npz", **_higgs(rng, 12_000))
    for name, make in _TABLES.items():
        table = make(rng)
        table.to_csv(folder / name, index=False, sep=";" if name.startswith("wine") else ",")
    days = _times("2020-05-25", 32, 1920).floor("D")
    cases = _table(rng, "day,$state,~cases,Incident_Rate,Incidence_Rate,Case-Fatality_Ratio,UID,ISO3", 1920, day=days)
    cases[(days < "2020-06-24") | (cases["state"] != "oak")].to_parquet(folder / "jhu_daily_first.parquet")
    counts = _table(rng, "case,min,$cdn,value,cnt", 200, case="a", min=np.arange(200) // 100 * 60, cnt=20)
    counts.loc[(counts["min"] == 60) & (counts["cdn"] == "oak"), "value"] = 20
    counts.to_parquet(folder / "robustspot_cases.parquet")
    label = {"case": "a", "timestamp": 60, "cause": '{"cdn": "oak"}', "dimensions": "cdn"}
    pd.DataFrame([label]).to_csv(folder / "robustspot_labels.csv.gz")
    flights = _table(rng, "RowId,date,$Source,$Gate", 540, date=days[:540])
    flights.to_parquet(folder / "flightstatus_clean.parquet")
    flights.assign(Gate=flights["Gate"].str.upper()).to_parquet(folder / "flightstatus_dirty.parquet")


def _images(rng: np.random.Generator, size: int, shape: tuple[int, ...]) -> dict[str, np.ndarray]:
    """Noise around one pattern for each of ten classes."""
    labels = (np.arange(size) % 10).astype(np.uint8)
    patterns, noise = (rng.integers(128, size=(count, *shape), dtype=np.uint8) for count in (10, size))
    return {"images": patterns[labels] + noise, "labels": labels}


def _higgs(rng: np.random.Generator, size: int) -> dict[str, np.ndarray]:
    return {
        "X": rng.standard_normal((size, 28), dtype=np.float32),
        "y": (np.arange(size) % 2).astype(np.uint8),
        "columns": np.array([f"x{at}" for at in range(28)]),
        "jet_phi_idx": np.array([7, 11, 15, 19]),
        "full_precision": np.ones(size, dtype=bool),
    }


def _table(rng: np.random.Generator, header: str, size: int = _ROWS, **given: object) -> pd.DataFrame:
    """A name in ``header`` that is not ``given`` gets whole numbers; after ``~``, reals; after ``$``, seven words."""
    draws = {
        "~": lambda: rng.lognormal(1, 0.5, size).round(2),
        "$": lambda: rng.choice(["ash", "elm", "fir", "oak", "yew", "pine", "teak"], size),
        "": lambda: rng.integers(1, 6, size),
    }
    columns = {}
    for entry in header.split(","):
        name = entry.lstrip("~$")
        columns[name] = given[name] if name in given else draws[entry.removesuffix(name)]()
    return pd.DataFrame(columns)


def _times(start: str, days: int, size: int) -> pd.DatetimeIndex:
    return pd.date_range(start, pd.Timestamp(start) + pd.Timedelta(days=days), size + 1)[:-1].floor("min")


def _adult(rng: np.random.Generator, size: int = _ROWS) -> pd.DataFrame:
    header = (
        "age,$work_class,fnlgwt,$education,education_num,$marital_status,$occupation,$relationship,$race,$sex,"
        "capital_gain,capital_loss,hours_per_week,$native_country,target"
    )
    ages, hours, weights = rng.integers([[17], [1], [10**4]], [[91], [100], [10**6]], (3, size))
    target = rng.choice(["<=50K", ">50K"], size)
    table = _table(rng, header, size, age=ages, hours_per_week=hours, fnlgwt=weights, target=target)
    return table.assign(occupation=table["occupation"].mask(rng.random(size) < 0.05, "?"))


def _bikes(rng: np.random.Generator, size: int = 960) -> pd.DataFrame:
    header = "instant,dteday,season,yr,mnth,hr,holiday,weekday,workingday,weathersit,~temp,~atemp,~hum,~windspeed"
    at = _times("2011-01-01", 120, size)
    calendar = {"dteday": at.date, "yr": 0, "mnth": at.month, "hr": at.hour, "weekday": at.weekday}
    return _table(rng, header + ",casual,registered,cnt", size, instant=np.arange(size) + 1, **calendar)


def _wines(rng: np.random.Generator) -> pd.DataFrame:
    header = (
        "~fixed acidity,~volatile acidity,~citric acid,~residual sugar,~chlorides,~free sulfur dioxide,"
        "~total sulfur dioxide,~density,~pH,~sulphates,~alcohol,quality"
    )
    return _table(rng, header)


def _taxis(rng: np.random.Generator) -> pd.DataFrame:
    header = (
        "pickup,dropoff,passengers,~distance,~fare,~tip,~tolls,~total,$color,$payment,$pickup_zone,$dropoff_zone,"
        "$pickup_borough,$dropoff_borough"
    )
    at = _times("2019-03-01", 31, _ROWS)
    return _table(rng, header, pickup=at, dropoff=at + pd.Timedelta(minutes=9))


def _penguins(rng: np.random.Generator) -> pd.DataFrame:
    header = (
        "$studyName,Sample Number,$Species,$Region,$Island,$Stage,$Individual ID,$Clutch Completion,Date Egg,"
        "~Culmen Length (mm),~Culmen Depth (mm),Flipper Length (mm),Body Mass (g),$Sex,~Delta 15 N (o/oo),"
        "~Delta 13 C (o/oo),$Comments"
    )
    return _table(rng, header, 100, **{"Date Egg": _times("2007-11-01", 30, 100).date})


def _rescues(rng: np.random.Generator) -> pd.DataFrame:
    header = (
        "INCIDENT_NUMBER,date_time of call,cal_year,$fin year,$type-of-incident,pump count,PUMP HOURS TOTAL,"
        "hourly notional cost,incident-notional-cost,$final description,$animal group parent,$originof call,"
        "$property type,$property category,$special service type category,$special service type,$ward code,$ward,"
        "$borough code,$borough,$stn ground name,uprn,$street,usrn,$postcode district,easting m,northing m,"
        "easting rounded,northing rounded,~latitude,~longitude"
    )
    at = _times("2009-01-01", 730, _ROWS)
    given = {"INCIDENT_NUMBER": np.arange(_ROWS), "date_time of call": at.strftime("%d/%m/%Y %H:%M")}
    return _table(rng, header, cal_year=at.year, **given)


def _queries(rng: np.random.Generator) -> pd.DataFrame:
    topics = np.repeat(["card", "transfer", "fee", "refund", "pin", "limit"], _ROWS // 6)
    words = rng.choice(["why", "is", "my", "new", "old", "late", "wrong", "still", "not", "here"], (_ROWS, 7))
    texts = [f"{' '.join(row)} {topic}?" for row, topic in zip(words, topics, strict=True)]
    return pd.DataFrame({"text": texts, "category": topics})


def _flights(rng: np.random.Generator, size: int = 3650) -> pd.DataFrame:
    header = (
        "year,month,day,~dep_time,sched_dep_time,~dep_delay,~arr_time,sched_arr_time,~arr_delay,$carrier,flight,"
        "$tailnum,origin,$dest,~air_time,distance,hour,minute,time_hour"
    )
    at = _times("2013-01-01", 365, size)
    calendar = {name: getattr(at, name) for name in ("year", "month", "day", "hour")}
    origins = rng.choice(["EWR", "JFK", "LGA"], size)
    table = _table(rng, header, size, origin=origins, time_hour=at.strftime("%Y-%m-%dT%H:00:00Z"), **calendar)
    return table.assign(arr_delay=table["arr_delay"].mask(rng.random(size) < 0.03))


def _employment(rng: np.random.Generator, size: int = 2000) -> pd.DataFrame:
    header = (
        "id,AGEP,SCHL,MAR,RELP,DIS,ESP,CIT,MIG,MIL,ANC,NATIVITY,DEAR,DEYE,DREM,SEX,RAC1P,employed,year,prediction,"
        "predicted_probability,partition"
    )
    chances, years = rng.random(size), 2015 + np.arange(size) * 4 // size
    given = {"id": np.arange(size), "AGEP": rng.integers(16, 90, size) * 1.0, "year": years}
    model = {"employed": (rng.random(size) < chances) * 1, "prediction": (chances > 0.5) * 1}
    parts = np.where(years == 2015, "reference", "analysis")
    return _table(rng, header, size, predicted_probability=chances, partition=parts, **given, **model)


def _electricity(rng: np.random.Generator) -> pd.DataFrame:
    given = {
        "date": np.linspace(0, 1, _ROWS),
        "period": np.arange(_ROWS) % 48 / 47,
        "class": rng.integers(2, size=_ROWS),
    }
    return _table(rng, "date,day,period,~nswprice,~nswdemand,~vicprice,~vicdemand,~transfer,class", **given)


def _sensors(rng: np.random.Generator, size: int = 800) -> pd.DataFrame:
    header = ",".join(["$gas,~concentration", *(f"~f{at + 1}" for at in range(128)), "batch"])
    return _table(rng, header, size, batch=np.repeat([1, 2, 3, 4, 5, 6, 8, 9], size // 8))


def _hotel(rng: np.random.Generator, size: int = 1700) -> pd.DataFrame:
    header = (
        "~avg_price_per_room,lead_time,stays_in_weekend_nights,stays_in_week_nights,adults,children,babies,$meal,"
        "$country,$market_segment,$distribution_channel,is_repeated_guest,previous_cancellations,"
        "previous_bookings_not_canceled,$reserved_room_type,$assigned_room_type,booking_changes,$agent,$company,"
        "days_in_waiting_list,$customer_type,required_car_parking_spaces,total_of_special_requests,arrival_date,"
        "~arrival_date_num,near_christmas,near_new_years,~historical_adr"
    )
    return _table(rng, header, size, arrival_date=_times("2016-07-02", 425, size).date)


_TABLES = {
    "adult.data": partial(_adult, size=11_000),  # A segment of 2% must have a hundred rows to spare.
    "adult.test": _adult,
    "bike_hour.csv": _bikes,
    "winequality-red.csv": _wines,
    "winequality-white.csv": _wines,
    "nyc_taxis.csv": _taxis,
    "penguins_raw.csv": _penguins,
    "london_animal_rescues.csv": _rescues,
    "banking77_train.csv": _queries,
    "nyc_flights.csv.gz": _flights,
    "acs_employment_ma.csv.gz": _employment,
    "elec2.csv.gz": _electricity,
    "gas_sensor.csv.gz": _sensors,
    "hotel_rates.csv.gz": _hotel,
}
