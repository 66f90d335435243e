// A GEMM from C: out = 2 * a @ b + bias, on arrays in the host's memory.
#include <estoc/estoc.h>
#include <stdio.h>
#include <string.h>

enum { m = 3, n = 4, k = 5 };

// A bfloat16 is the upper half of a float, which holds these small whole numbers exactly.
static uint16_t to_bf16(int whole) {
  const float value = (float)whole;
  uint32_t bits;
  memcpy(&bits, &value, sizeof bits);
  return (uint16_t)(bits >> 16);
}

int main(void) {
  uint16_t a[m][k];
  uint16_t b[k][n];
  const float bias[n] = {100, 200, 300, 400};
  float out[m][n];
  for (int step = 0; step < k; ++step) {
    for (int row = 0; row < m; ++row) a[row][step] = to_bf16(row + step);
    for (int column = 0; column < n; ++column) b[step][column] = to_bf16(step - column);
  }

  // Data, type, rows, columns, and the strides of each. A stride of zero repeats the bias.
  const estoc_tensor a_view = estoc_matrix(a, ESTOC_BF16, m, k, k, 1);
  const estoc_tensor b_view = estoc_matrix(b, ESTOC_BF16, k, n, n, 1);
  const estoc_tensor bias_view = estoc_matrix(bias, ESTOC_F32, m, n, 0, 1);
  const estoc_tensor out_view = estoc_matrix(out, ESTOC_F32, m, n, n, 1);
  estoc_gemm_options options = estoc_gemm_defaults();
  options.alpha = 2;
  if (estoc_gemm(&a_view, &b_view, &bias_view, &out_view, &options) != ESTOC_SUCCESS) {
    fprintf(stderr, "%s\n", estoc_last_error());
    return 1;
  }

  int wrong = 0;
  for (int row = 0; row < m; ++row) {
    for (int column = 0; column < n; ++column) {
      int sum = 0;
      for (int step = 0; step < k; ++step) sum += (row + step) * (step - column);
      wrong += out[row][column] != (float)(2 * sum) + bias[column];
      printf("%6.0f", out[row][column]);
    }
    printf("\n");
  }
  printf("Estoc %s: %d wrong\n", estoc_version(), wrong);
  return wrong != 0;
}
