# One image for every service. Build it from the repository's root:
#   docker build -f deploy/Dockerfile -t counterfoil .
FROM python:3.11-slim AS build
COPY . /source
RUN python -m venv /opt/counterfoil \
    && /opt/counterfoil/bin/pip install --no-cache-dir --constraint /source/requirements.lock /source

FROM python:3.11-slim
COPY --from=build /opt/counterfoil /opt/counterfoil
RUN useradd --uid 10001 --create-home counterfoil \
    && install -d -o counterfoil -m 700 /keys/private /keys/public \
    && install -d -o counterfoil /token
USER 10001
ENV PATH=/opt/counterfoil/bin:$PATH
EXPOSE 8000
ENTRYPOINT ["counterfoil"]
