FROM python:3.11-slim

ENV FOLDJURY_HOME=/data HF_HOME=/data/huggingface NUMBA_CACHE_DIR=/data/kernels PIP_NO_CACHE_DIR=1

COPY . /source
# PyPI's build of PyTorch for Linux brings several gigabytes of CUDA.
RUN pip install --constraint /source/constraints.txt --index-url https://download.pytorch.org/whl/cpu --no-deps torch \
    && pip install --constraint /source/constraints.txt /source \
    && useradd --create-home --uid 1000 foldjury \
    && install --directory --owner foldjury /data

USER foldjury
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=30s --timeout=10s --start-period=2m \
    CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/healthz', timeout=5)"]
ENTRYPOINT ["foldjury"]
CMD ["serve", "--host", "0.0.0.0"]
