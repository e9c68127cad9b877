// Where tile number n lies, among `rows` × `cols` tiles of C. The numbers go down each column of a
// band of BAND rows, and then on to the next band. So tiles with near numbers form a rectangle.
__device__ void find_tile(int n, int rows, int cols, int& row, int& col) {
    int top = n / (BAND * cols) * BAND, height = min(BAND, rows - top), inside = n - top * cols;
    row = top + inside % height;
    col = inside / height;
}
