FROM python:3.11-slim-bookworm

WORKDIR /src
COPY requirements.lock .
RUN pip install --no-cache-dir --no-deps -r requirements.lock
COPY . .
RUN pip install --no-cache-dir --no-deps . \
    && useradd --create-home --uid 1000 irma \
    && install -d -o irma -g irma -m 700 /data /home/irma/.cache

USER irma
WORKDIR /home/irma
ENV IRMA_DATA_DIR=/data PYTHONUNBUFFERED=1
EXPOSE 8000 11112
CMD ["irma", "serve", "--host", "0.0.0.0"]
