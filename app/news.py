"""The news of a stretch of time."""

from datetime import datetime

import pandas as pd

from app.market.bars import india_time
from app.market.texts import Texts, news_texts


def summaries_between(df_news: Texts | pd.DataFrame, start: datetime, end: datetime) -> list[str]:
    """The news that became known in [start, end), oldest first.

    Args:
        df_news: A frame with the columns datetime_ist and Article_summary.
        start: The first moment. Here as in `df_news`, a time with no zone is India time.
        end: The moment after the last.
    """
    news = df_news if isinstance(df_news, Texts) else news_texts(df_news)
    return [item for _, item in news.between(india_time(start), india_time(end))]
