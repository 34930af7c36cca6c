"""Find a thing, or a picture, within other pictures of it.

`query_features` describes the query. `postings` looks its keypoints up, and `voting` shortlists images by
those hits. `geometry` fits a homography to each, `surface` compares their pixels under it, and `verdict`
decides. `search` runs these steps.
"""
