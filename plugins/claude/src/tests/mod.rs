mod played;
