# Build from the project's root: docker build -f docker/Dockerfile -t lookalike .
FROM python:3.11-slim

# Such as "cluster" or "cluster,plots".
ARG EXTRAS=""

COPY . /source
RUN pip install --no-cache-dir --constraint /source/constraints.txt "/source${EXTRAS:+[$EXTRAS]}" \
    && rm -rf /source \
    && useradd --uid 1000 --create-home lookalike \
    && install -d -o lookalike -g lookalike /data \
    && install -d /photos

# Compiled kernels and models are kept with the data, so they outlast the container.
ENV LOOKALIKE_DATA=/data NUMBA_CACHE_DIR=/data/cache/kernels HF_HOME=/data/cache/models
USER lookalike
VOLUME /data
EXPOSE 8000

HEALTHCHECK --interval=30s --timeout=5s --start-period=60s \
    CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/healthz')"]

ENTRYPOINT ["lookalike"]
CMD ["serve", "/photos", "--host", "0.0.0.0", "--watch"]
