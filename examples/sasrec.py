"""SASRec from RecTools, as a rankings file. Below Python 3.13 RecTools needs NumPy 1, so give it an
environment of its own, with 'rectools[torch]' and 'pyarrow<21'.

    recsandbox split sample --out parts
    python sasrec.py parts/train.parquet sasrec.csv     # in that environment
    recsandbox demo --set "recommenders=[popular,als,{name: sasrec, use: rankings, path: sasrec.csv}]"
"""

import sys

import pandas as pd
from pytorch_lightning import seed_everything
from rectools.dataset import Dataset
from rectools.models import SASRecModel

train = pd.read_parquet(sys.argv[1]).query("watched")
train = train.assign(datetime=pd.to_datetime(train.timestamp, unit="s"), weight=1)
dataset = Dataset.construct(train[["user_id", "item_id", "datetime", "weight"]])
seed_everything(0)
model = SASRecModel(n_factors=64, session_max_len=50, epochs=60, lr=0.003).fit(dataset)
# The lists are long, because pages also leave out what users watched after train.
lists = model.recommend(train.user_id.unique(), dataset, k=300, filter_viewed=True)
lists[["user_id", "item_id", "rank"]].to_csv(sys.argv[2], index=False)
