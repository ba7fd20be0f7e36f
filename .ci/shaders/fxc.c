// fxc FILE...
// Compiles compute shaders with the d3dcompiler_47.dll beside this program, as wgpu does on DirectX 12.
// Prints how long each took.

#include <d3dcompiler.h>
#include <stdio.h>
#include <time.h>

int wmain(int count, wchar_t **arguments) {
  int status = 0;
  for (int i = 1; i < count; i++) {
    ID3DBlob *code = NULL, *messages = NULL;
    clock_t start = clock();
    HRESULT result = D3DCompileFromFile(arguments[i], NULL, NULL, "main", "cs_5_1",
                                        D3DCOMPILE_ENABLE_STRICTNESS, 0, &code, &messages);
    printf("%5.1f s  %ls\n", (double)(clock() - start) / CLOCKS_PER_SEC, arguments[i]);
    fflush(stdout);
    if (FAILED(result)) {
      const char *text = messages ? messages->lpVtbl->GetBufferPointer(messages) : "";
      fprintf(stderr, "error: FXC refuses %ls (%lx)\n%s\n", arguments[i], result, text);
      status = 1;
    }
  }
  return status;
}
