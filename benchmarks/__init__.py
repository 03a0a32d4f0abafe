import os

os.environ["TQDM_DISABLE"] = "1"  # lime's progress bar; read when torch first imports tqdm
