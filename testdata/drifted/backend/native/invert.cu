extern "C" __global__ void invert(unsigned char *data, size_t len) {
    size_t index = blockIdx.x * blockDim.x + threadIdx.x;
    if (index < len) data[index] = ~data[index];
}
