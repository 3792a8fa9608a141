"""Save a detector for MLServer. From the repository's root:

python examples/mlserver/save_detector.py
mlserver start examples/mlserver &
python examples/mlserver/send_requests.py
"""

from payments import payments

from mlw_plugins import Detector, save

save(Detector(payments(1000, seed=0)), "output/mlserver/detector.mlw")
print("Saved output/mlserver/detector.mlw. Now run: mlserver start examples/mlserver")
