# One image for every service. Build it from the repository's root:
#   docker build -f deploy/Dockerfile -t counterfoil .
FROM python:3.11-slim AS build
COPY . /source
RUN python -m venv --without-pip /opt/counterfoil \
    && pip --python /opt/counterfoil/bin/python install --no-cache-dir \
        --constraint /source/requirements.lock /source

FROM python:3.11-slim
COPY --from=build /opt/counterfoil /opt/counterfoil
# Compose's volumes take their owner from these folders. Uploads are spooled to /tmp.
RUN useradd --uid 10001 --no-create-home counterfoil \
    && install -d -o counterfoil -m 700 /keys/private /keys/public \
    && install -d -o counterfoil /token
USER 10001
ENV PATH=/opt/counterfoil/bin:$PATH
EXPOSE 8000
ENTRYPOINT ["counterfoil"]
