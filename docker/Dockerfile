# From the repository's root: docker build -f docker/Dockerfile --build-arg TORCH=cpu -t zoo:cpu .
FROM python:3.14-slim-trixie

# cpu, or one of torch's CUDA builds. Those bring their own CUDA libraries, so the base image is the same.
ARG TORCH=cu130
ENV PATH=/opt/zoo/bin:$PATH
WORKDIR /opt/source
COPY docker/install.sh docker/
COPY pyproject.toml README.md LICENSE ./
COPY configs configs
COPY zoo zoo
RUN sh docker/install.sh /opt/zoo "$TORCH" \
    && useradd --create-home --uid 1000 zoo \
    && install --directory --mode 1777 /cache /app /app/runs

# HOME and USER let the image also run under a user id that it has no account for.
ENV ZOO_CACHE=/cache/zoo HF_HOME=/cache/hub HOME=/cache/home USER=zoo NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 1000
WORKDIR /app
VOLUME ["/cache", "/app/runs"]
EXPOSE 7860
ENTRYPOINT ["zoo"]
CMD ["--help"]
