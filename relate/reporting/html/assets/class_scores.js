// How well the model does on each class.

figures.classScores = (holder, section) => {
  const fields = [
    { title: "Class", style: "name", cell: (row) => row.class },
    { title: "Rows", style: "number", cell: (row) => whole(row.rows) },
    { title: "Recall", style: "number", cell: (row) => percent(row.recall) },
    { title: "Precision", style: "number", cell: (row) => percent(row.precision) },
  ];
  holder.append(...shortTable(section.class_scores, fields, { few: 8, noun: "classes" }));
};
